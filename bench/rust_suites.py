"""Downstream crates: Rust cases against trybuild, the first build, and `assert_trace!`."""

import os
import shutil
from pathlib import Path

from workshop import KEPT, REPOSITORY, Command, Workshop, measure, run, show_against_first, write

MANIFEST = f"""
[package]
name = "downstream"
edition = "2024"

[[test]]
name = "tracebacks"
harness = false

[dev-dependencies]
trytrace = {{ path = '{REPOSITORY}', default-features = false }}
"""
# trybuild builds a crate's dev-dependencies for every program, so it gets a crate without trytrace.
PEER_MANIFEST = MANIFEST.split("[[test]]")[0] + '[dev-dependencies]\ntrybuild = "1"\n'
LIBRARY = "pub fn fail(n: usize) -> u8 {\n    [0; 0].to_vec()[n]\n}\n"
ASSERTIONS = """
#[test]
fn assertions() {
    let backtrace = std::backtrace::Backtrace::force_capture();
    let text = format!("Error: none\\n\\nStack backtrace:\\n{backtrace}");
    let began = std::time::Instant::now();
    trytrace::assert_trace!(text, ["...", "assertions"]);
    let first = began.elapsed();
    for _ in 0..1000 {
        trytrace::assert_trace!(text, ["...", "assertions"]);
    }
    let later = (began.elapsed() - first) / 1000;
    println!("assert_trace!: {first:.1?} the first time, then {later:.1?}");
}
"""


def add_harness(folder: Path) -> dict[str, Command]:
    """Makes `folder` a crate with the three-line test file, built with Cargo's defaults."""
    os.environ["CARGO_TARGET_DIR"] = str(KEPT / "downstream")
    harness = (REPOSITORY / "tests" / "tracebacks.rs").read_text()
    write(folder, {"Cargo.toml": MANIFEST, "src/lib.rs": LIBRARY, "tests/tracebacks.rs": harness})
    shutil.copy(REPOSITORY / "Cargo.lock", folder)
    run(["cargo", "test", "--no-run"], folder)
    return {
        "cargo test": ["cargo", "test", "--test", "tracebacks"],
        "cargo nextest run": ["cargo", "nextest", "run", "--test", "tracebacks"],
    }


def against_trybuild(workshop: Workshop) -> None:
    peer = '#[test]\nfn programs() {\n    trybuild::TestCases::new().pass("../programs/*");\n}\n'
    files = {"peer/tests/peer.rs": peer, "peer/src/lib.rs": LIBRARY}
    files["peer/Cargo.toml"] = PEER_MANIFEST.replace("[dev-", "[workspace]\n[dev-")
    for index in range(50):
        # trybuild wants a program to succeed, so the panic is a thread's.
        files[f"programs/p{index}.rs"] = (
            f"fn step{index}() {{\n    downstream::fail({index});\n}}\n"
            f"fn main() {{\n    let _ = std::thread::spawn(step{index}).join();\n}}\n"
        )
        files[f"cases/p{index}.toml"] = (
            f"preset = 'rust'\nprogram = '../programs/p{index}.rs'\n"
            f"expect.frames = ['step{index}', 'fail']"
        )
    folder = workshop.folder(files)
    harness = add_harness(folder)
    run(["env", "INSTA_UPDATE=always", *harness["cargo test"]], folder)
    peer_command = [f"CARGO_TARGET_DIR={KEPT / 'trybuild'}", "cargo", "test", "--test", "peer"]
    peer_command += ["--manifest-path", "peer/Cargo.toml"]
    peers: dict[str, Command] = {
        "trytrace run": [workshop.trytrace, "run"],
        "trybuild, printing backtraces": ["env", "RUST_BACKTRACE=1", *peer_command],
        "trybuild, printing none": ["env", "RUST_BACKTRACE=0", *peer_command],
    }
    show_against_first(workshop.compare(folder, {**harness, **peers}))


def library(workshop: Workshop) -> None:
    folder = workshop.folder({"tests/assertions.rs": ASSERTIONS})
    add_harness(folder)
    printed = run(["cargo", "test", "--test", "assertions", "--", "--nocapture"], folder)
    print(" ", next(line for line in printed.splitlines() if "assert_trace!" in line))

    peer = workshop.folder({"Cargo.toml": PEER_MANIFEST, "src/lib.rs": ""})
    run(["cargo", "fetch"], peer)
    build = ["cargo", "test", "--no-run", "--target-dir", "fresh"]
    show_against_first(
        {
            "first build with trytrace": measure(build, folder),
            "first build with trybuild": measure(build, peer),
        }
    )
