"""Sluicegate's speed, as ratios to its peers. See docs/speed.md."""
