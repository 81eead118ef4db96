# Usage: main.pl LIBRARIES [--warm | --resume CODE ENTRYPOINT]

use v5.26;
use warnings;
use experimental qw(signatures);

use Hearth::Worker;

my ( $libraries, $option, @order ) = splice @ARGV;
$option //= q{};

my $worker = Hearth::Worker->new($libraries);
$option eq '--resume' ? $worker->resume(@order) : $worker->start( $option eq '--warm' );
