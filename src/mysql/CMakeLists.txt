pinbad_module(mysql USES auth sql)
