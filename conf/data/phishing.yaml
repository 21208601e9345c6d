name: phishing
train: bundled:phishing.csv
task: classification
