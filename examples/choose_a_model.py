"""Tell malignant tumours from benign ones: compare models, check the best, and save it."""

from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import train_test_split

import likelier as lk

data = load_breast_cancer(as_frame=True)
diagnosis = data.target_names[data.target]
X, X_new, y, y_new = train_test_split(data.data, diagnosis, random_state=0, stratify=diagnosis)

result = lk.compare(X, y)
print(result)

lk.save(result.best_, "tumours.lk")
model = lk.load("tumours.lk")
accuracy = model.score(X_new, y_new)
print(f"\nOn {len(y_new)} new tumours, {result.best_name} is right {accuracy:.1%} of the time.")
lk.plot_calibration(model, X_new, y_new, n_bins=5).figure.savefig("calibration.png")
