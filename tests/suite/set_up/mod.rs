//! Setting up once: the default file, its projects, further layers, and what guards them all.

mod default_file;
mod doctor;
mod guard;
mod layers;
mod options;
mod projects;
mod support;
mod tracked;
