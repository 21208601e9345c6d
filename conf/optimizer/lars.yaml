name: lars
