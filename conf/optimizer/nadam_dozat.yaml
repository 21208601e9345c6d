name: nadam_dozat
