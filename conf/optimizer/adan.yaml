name: adan
