//! The words that every part of toprope shares.
