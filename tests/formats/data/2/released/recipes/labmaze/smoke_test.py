"""The native generator makes a maze, and the textures came along."""

import os

import labmaze
from labmaze import assets

maze = labmaze.RandomMaze(height=15, width=21, random_seed=1)
rows = str(maze.entity_layer).splitlines()
assert (len(rows), len(rows[0])) == (15, 21), rows
assert set(rows[0]) == {"*"}, rows
assert " " in "".join(rows), rows

textures = assets.get_wall_texture_paths("style_01")
assert textures
assert all(map(os.path.isfile, textures.values())), textures
