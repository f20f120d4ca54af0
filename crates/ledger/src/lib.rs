//! Sessions, their audit chains and spend.
