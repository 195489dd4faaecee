//! Threads, a lock, a caught panic and a child process.
use std::sync::Mutex;

fn main() {
    let total: Mutex<u64> = Mutex::new(0);
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| (0..200_000u64).for_each(|i| *total.lock().unwrap() += i));
        }
    });
    std::panic::set_hook(Box::new(|_| {}));
    let caught: bool = std::thread::spawn(|| panic!()).join().is_err();
    let child = std::process::Command::new("sh").args(["-c", "exit 3"]).status();
    println!("{total:?} {caught} {:?}", child.unwrap().code());
}
