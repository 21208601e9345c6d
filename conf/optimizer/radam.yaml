name: radam
