name: hpc_jobs
train: bundled:hpc_jobs.csv
task: classification
