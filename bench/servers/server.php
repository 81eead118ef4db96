<?php

$body = 'hello ' . $_SERVER['HTTP_X_NAME'];
header('Content-Length: ' . strlen($body));
echo $body;
