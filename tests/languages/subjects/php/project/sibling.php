<?php

const SIBLING_TEXT = 'from another file';
