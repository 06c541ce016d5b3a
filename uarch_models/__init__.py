"""Cost models, one TOML file a core, and the plans saved for them."""
