import { readFileSync } from "fs";
import { load } from "tensorsort";
import { compare, onCpu } from "./differential.js";

load()
  .then((cpu) => compare(JSON.parse(readFileSync("cases.json", "utf8")), onCpu(cpu)))
  .then((outcome) => console.log(JSON.stringify(outcome)));
