use strict;
use warnings;

return sub {
    my ($request) = @_;
    return 'hello ' . $request->header('X-Name');
};
