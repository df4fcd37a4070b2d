//! A cluster as its admin reads it, and the graph of who owns what in it.

mod fallout;
mod graph;
mod history;
mod installation;
mod lookup;
mod node;
mod pages;
mod remote;
mod survey;

pub use fallout::{Fate, Link};
pub use graph::{Graph, Index};
pub use history::Workload;
pub use installation::Installation;
pub use lookup::Observation;
pub use node::{Detail, Node, Tombstone};
pub use pages::Query;
pub use remote::{Failure, Remote, Reply};
pub use survey::{Gap, Survey};
