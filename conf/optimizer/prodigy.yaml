name: prodigy
