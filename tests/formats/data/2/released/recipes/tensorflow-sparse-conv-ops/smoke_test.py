"""Upstream's test checks shapes. This one checks values."""

import tensorflow as tf
from tensorflow_sparse_conv_ops import submanifold_sparse_conv2d

# With a filter of ones, each point sums itself and its neighbours. The third has none.
points, features = [[[0, 0], [0, 1], [5, 5]]], [[[1.0], [2.0], [4.0]]]
found = submanifold_sparse_conv2d(points, [3], features, tf.ones([3, 3, 1, 1])).numpy().tolist()
if found != [[[3.0], [3.0], [4.0]]]:
    raise SystemExit(f"The convolution gave {found}")

# It is linear, so its gradient along the features gives back its value. That takes the transposed filter.
features = tf.reshape(tf.range(6.0), [1, 3, 2])
with tf.GradientTape() as tape:
    tape.watch(features)
    output = submanifold_sparse_conv2d(points, [3], features, tf.reshape(tf.range(54.0), [3, 3, 2, 3]))
    value = tf.reduce_sum(output * [1.0, 2.0, 3.0])
found = float(tf.reduce_sum(tape.gradient(value, features) * features))
if found != float(value):
    raise SystemExit(f"The gradient gave {found}, and not {float(value)}")
