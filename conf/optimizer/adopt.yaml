name: adopt
