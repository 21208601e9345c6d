name: ademamix
