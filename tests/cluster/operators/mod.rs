//! Operators' writes, replayed from their sources.
