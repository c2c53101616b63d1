//! What the docs tell an auditor about the code, checked against the code.

mod command;
mod imports;
mod source;
mod stated_facts;
mod uses;
