use Dancer2;

set host => '127.0.0.1', port => $ENV{PORT}, startup_info => 0, log => 'warning';
get '/' => sub { 'hello ' . request->header('X-Name') };
start;
