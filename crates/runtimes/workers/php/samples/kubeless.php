<?php

namespace Hearth\Samples;

function handler(object $event): string
{
    return 'hello ' . $event->extensions->request->getHeaderLine('X-Name') . json_encode($event->data);
}
