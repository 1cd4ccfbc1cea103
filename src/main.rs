fn main() -> std::process::ExitCode {
    wavetank::cli::main(wavetank::Registry::new())
}
