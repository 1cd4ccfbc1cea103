//! The style sheet that all pages share.

pub(crate) const STYLE: &str = include_str!("../../assets/page.css");
