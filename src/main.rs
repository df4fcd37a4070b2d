fn main() -> std::process::ExitCode {
    ownerstamp::cli::run()
}
