name: lion
