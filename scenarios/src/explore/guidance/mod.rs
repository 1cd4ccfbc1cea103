//! Guides exploration by what its runs have reached. Scenarios that reach something new are kept, and mutated.

mod corpus;
mod mutation;

pub(super) use corpus::Corpus;
pub(super) use mutation::{Case, Mutator, Outcome};
