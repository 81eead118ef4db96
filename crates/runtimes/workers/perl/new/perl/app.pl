use strict;
use warnings;
use utf8;

use Dancer2;

return sub {
    my ($request) = @_;
    my $name = $request->query_parameters->get('name') // 'world';
    content_type 'text/plain';
    return "Hello, $name!\n";
};
