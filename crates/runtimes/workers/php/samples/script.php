<?php

echo 'hello ', $request->getHeaderLine('X-Name'), $_GET['name'] ?? '';
