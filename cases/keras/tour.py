"""An ordinary training script, which passes."""

import keras
import numpy as np

class Scale(keras.Layer):
    def build(self, shape):
        self.factor = self.add_weight(shape=(), initializer="ones")

    def call(self, x):
        return x * self.factor

class Progress(keras.callbacks.Callback):
    def on_epoch_end(self, epoch, logs=None):
        print(epoch, logs)

def squared_error(wanted, got):
    return keras.ops.square(wanted - got)

inputs = keras.Input((1,))
model = keras.Model(inputs, Scale()(inputs))
model.compile(optimizer="sgd", loss=squared_error, run_eagerly=True)
model.fit(np.ones((4, 1)), np.zeros((4, 1)), callbacks=[Progress()], verbose=0)
