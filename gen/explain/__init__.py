"""Why a schedule won and what bounds it: the figures behind `forge25519 explain`, and their reports."""
