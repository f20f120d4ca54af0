//! A scripted model that drives real agents at no cost.
