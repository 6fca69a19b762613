//! What the panes are drawn with.

mod canvas;
pub mod chart;
mod cursor;
mod table;
pub mod text;

pub use canvas::Canvas;
pub use cursor::{Cursor, Layout, Motion, Spot};
pub use table::{Column, Table};
