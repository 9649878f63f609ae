//! Cargo runs this with no arguments, and it says where it is. `prost-build` then runs it as `protoc`.
//!
//! It is a build script because that is the one kind of program that a library can bring with it.

use std::error::Error;
use std::{env, fs};

fn main() -> Result<(), Box<dyn Error>> {
    let mut arguments = env::args().skip(1);
    let (mut output, mut includes, mut files) = (None, Vec::new(), Vec::new());
    while let Some(argument) = arguments.next() {
        match argument.as_str() {
            "-o" => output = arguments.next(),
            "-I" => includes.extend(arguments.next()),
            "--include_imports" | "--include_source_info" => {}
            _ => files.push(argument),
        }
    }
    let Some(output) = output else {
        println!("cargo::rustc-env=PROTOC={}", env::current_exe()?.display());
        return Ok(());
    };
    let mut compiler = protox::Compiler::new(includes)?;
    compiler.include_imports(true).include_source_info(true).open_files(files)?;
    Ok(fs::write(output, compiler.encode_file_descriptor_set())?)
}
