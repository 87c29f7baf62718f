release=$1
[ -z "$2" ] || export RHEA_DISCARD_STATE="$2"
export RHEA_MACHINE='robot'
export RHEA_VERSION='1'
exec "$release"/'bin/plant' 
