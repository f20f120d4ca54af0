//! `doctor`, `init` and `suggest`.

mod doctor;
mod init;
mod suggest;
