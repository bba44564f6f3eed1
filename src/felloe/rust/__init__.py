"""All that felloe knows of Cargo: projects, their crates, and how a build compiles them."""
