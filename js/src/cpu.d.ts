// Emscripten's loader of cpu.wasm.
import type { Module } from "./heap.js";

export default function instantiate(options: { locateFile?: () => string }): Promise<Module>;
