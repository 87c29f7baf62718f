//! The flows that the tests of the `rhea` command run and deploy. `TEST_FLOW` picks one.

pub fn main(name: &str) -> std::process::ExitCode {
    panic!("there is no flow {name:?}")
}
