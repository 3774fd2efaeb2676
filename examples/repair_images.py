"""Fill in the lost pixels of handwritten digits from a mixture that never saw a whole one."""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_digits

import likelier as lk

digits = load_digits().data
is_lost = np.random.default_rng(0).random(digits.shape) < 0.3
damaged = np.where(is_lost, np.nan, digits)

mixture = lk.GaussianMixture(5, reg_covar=1.0, tol=0.1, random_state=0).fit(damaged)
repaired = mixture.impute(damaged)
for name, guess in (("each pixel's mean", np.nanmean(damaged, axis=0)), ("the mixture", repaired)):
    error = np.sqrt(np.mean((guess - digits)[is_lost] ** 2))
    print(f"By {name}, a lost pixel is off by {error:.1f} of 16 shades.")

figure, grid = plt.subplots(3, 10, figsize=(8, 2.6), layout="constrained")
for line, images in zip(grid, (damaged, repaired, digits), strict=True):
    for ax, image in zip(line, images, strict=False):
        ax.imshow(
            image.reshape(8, 8), plt.cm.Greys.with_extremes(bad="tab:orange"), vmin=0, vmax=16
        )
        ax.set_axis_off()
figure.savefig("digits.png")
