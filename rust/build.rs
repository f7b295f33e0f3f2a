//! Finds the library: in `TENSORSORT_LIB_DIR`, else through pkg-config, else by building it with CMake.

use std::env;
use std::path::PathBuf;
use std::process::Command;

fn installed() -> Option<PathBuf> {
    let wanted = format!("tensorsort >= {}", env!("CARGO_PKG_VERSION"));
    let answer = Command::new("pkg-config").args(["--variable=libdir", &wanted]).output().ok()?;
    let directory = String::from_utf8(answer.stdout).ok()?;
    answer.status.success().then(|| directory.trim().replace("\\ ", " ").into())
}

fn cmake(arguments: impl FnOnce(&mut Command) -> &mut Command) {
    let status = arguments(&mut Command::new("cmake")).status().unwrap_or_else(|error| {
        panic!("cannot run cmake ({error}); install it, or set TENSORSORT_LIB_DIR to a built tensorsort")
    });
    assert!(status.success(), "CMake could not build tensorsort; its messages are above");
}

fn built() -> PathBuf {
    let source = PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("..");
    let build = PathBuf::from(env::var_os("OUT_DIR").expect("Cargo sets it"));
    for part in ["CMakeLists.txt", "cmake", "include", "src"] {
        println!("cargo:rerun-if-changed={}", source.join(part).display());
    }
    let options = env::var("TENSORSORT_CMAKE_ARGS").unwrap_or_default();
    cmake(|command| command.arg("-S").arg(&source).arg("-B").arg(&build).args(options.split_whitespace()));
    let jobs = env::var("NUM_JOBS").expect("Cargo sets it");
    cmake(|command| command.arg("--build").arg(&build).args(["--parallel", &jobs]));
    build.join("lib")
}

fn main() {
    for variable in ["TENSORSORT_LIB_DIR", "TENSORSORT_CMAKE_ARGS", "PKG_CONFIG_PATH"] {
        println!("cargo:rerun-if-env-changed={variable}");
    }
    let found = env::var_os("TENSORSORT_LIB_DIR").map(PathBuf::from).or_else(installed).unwrap_or_else(built);
    let directory = found.canonicalize().unwrap_or_else(|error| panic!("{}: {error}", found.display()));
    let directory = directory.display();
    println!("cargo:rustc-link-search=native={directory}");
    println!("cargo:rustc-link-lib=dylib=tensorsort");
    // For this crate's own tests and examples. A dependent gets DEP_TENSORSORT_LIB_DIR to do the same.
    println!("cargo:rustc-link-arg=-Wl,-rpath,{directory}");
    println!("cargo:lib_dir={directory}");
}
