"""Limb algorithms, and the engines that turn their word and lane operations into instructions."""
