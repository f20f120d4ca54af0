//! What a bash line or an argv runs, touches and causes.
