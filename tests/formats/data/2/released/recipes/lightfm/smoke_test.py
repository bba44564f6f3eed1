import numpy as np
from lightfm import LightFM
from scipy.sparse import coo_matrix

# Two groups of users, each of which likes its own half of the items.
likes = np.kron(np.eye(2), np.ones((10, 5)))
model = LightFM(loss="warp", random_state=0).fit(coo_matrix(likes), epochs=30, num_threads=2)
scores = model.predict(0, np.arange(10))
assert scores[:5].min() > scores[5:].max(), scores
