"""What goes with the progress of diabetes, by how much, and how well can it be foreseen?"""

from sklearn.datasets import load_diabetes
from sklearn.model_selection import train_test_split

import likelier as lk

X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
X = X[["age", "sex", "bmi", "bp", "s3", "s5"]].astype({"sex": "category"})
X, X_new, y, y_new = train_test_split(X, y, random_state=0)

model = lk.LinearRegression().fit(X, y)
print(model.summary().round(3))

lower, upper = model.predict_interval(X_new, level=0.9).T
covered = y_new.between(lower, upper).mean()
print(f"\nThe 90% intervals hold {covered:.0%} of {len(y_new)} new patients.")
lk.plot_coefficients(model).figure.savefig("effects.png")
