//! What a newcomer or a model could take for granted, and would be wrong about.

mod beside;
mod ctrl_z;
mod paragraph;
mod subfolder;
