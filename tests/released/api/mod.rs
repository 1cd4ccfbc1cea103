//! Every public item of the release, used from outside. These modules test by compiling, and nothing in them runs.
//!
//! They name each item by its released path and with its released types. Never edit them to follow a change.

#![allow(dead_code, reason = "the compiler is the test")]
#![allow(clippy::new_ret_no_self, clippy::wrong_self_convention, reason = "the signatures are the release's")]

use std::panic::{RefUnwindSafe, UnwindSafe};

use wavetank::sim::Protocol;

/// The type implements these traits.
macro_rules! traits {
    ($type:ty: $($bounds:tt)*) => {
        const _: () = {
            const fn implements<T: $($bounds)*>() {}
            implements::<$type>();
        };
    };
}

/// The struct has at least these public fields.
macro_rules! fields {
    ($type:ty { $($field:tt: $field_type:ty),* }) => {
        const _: fn($type) = |it| { $(let _: $field_type = it.$field;)* };
    };
}

/// The struct has exactly these fields, so that a program can build it.
macro_rules! all_fields {
    ($type:ty { $($field:tt: $field_type:ty),* }) => {
        const _: fn() = || {
            type Struct = $type;
            let _ = Struct { $($field: super::any::<$field_type>()),* };
        };
    };
}

/// The enum has at least these variants, each with exactly these fields.
macro_rules! variants {
    ($type:ty { $($variant:ident $({ $($field:ident: $field_type:ty),* })? $(($($part:ty),*))?),* $(,)? }) => {
        const _: fn() = || {
            type Enum = $type;
            $(let _: Enum = Enum::$variant
                $({ $($field: super::any::<$field_type>()),* })?
                $(($(super::any::<$part>()),*))?;)*
        };
    };
}

// One line for each item reads as a list, which rustfmt would spread over thousands of lines.
#[rustfmt::skip] mod experiment;
#[rustfmt::skip] mod format;
#[rustfmt::skip] mod graph;
#[rustfmt::skip] mod history;
#[rustfmt::skip] mod plug_ins;
#[rustfmt::skip] mod runs;
#[rustfmt::skip] mod sim;

/// Its methods have the released signatures of `T`'s methods, and call them.
struct Released<T>(T);

/// Implements each trait with only the methods that the release required.
#[derive(Clone, Copy)]
struct Minimal;

/// All the traits that the compiler implements by itself.
trait AutoTraits: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe {}

impl<T: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe> AutoTraits for T {}

/// A protocol whose types all differ, so that one cannot stand in for another.
struct Example;

impl Protocol for Example {
    type Message = String;
    type Token = u8;
    type Path = u16;
    type Hold = char;
    type Claim = i8;
}

/// A value of any type.
fn any<T>() -> T {
    unreachable!("these modules are only compiled")
}
