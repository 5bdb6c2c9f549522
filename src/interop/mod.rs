//! Access logs to scenarios, and servers' configuration in and out.
