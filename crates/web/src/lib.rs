//! What the console's and the team server's pages share.
