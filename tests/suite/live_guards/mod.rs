//! The guards of full isolation on a workspace that its owner goes on changing.

mod links;
mod model;
mod owner;
mod programs;
mod run;
mod world;
