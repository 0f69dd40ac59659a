# NOT BUILT HERE: this project's tests have no Docker engine, so this file has never been built or run.
#
# In a folder that holds the file which `npm pack` makes:
#   docker build -t countersign -f PATH/deploy/Dockerfile .
#   docker run -d --init --name countersign -p 127.0.0.1:8787:8787 -v countersign:/data --ulimit nofile=524288 \
#     --stop-timeout 1800 countersign --public-url https://countersign.example.com
#   docker exec countersign countersign console --data /data

# workerd needs glibc, so not Alpine.
FROM node:24-bookworm-slim

# workerd trusts the system's certificates, and this image has none.
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates && rm -rf /var/lib/apt/lists/*

COPY countersign-*.tgz /tmp/
RUN npm install --global /tmp/countersign-*.tgz && npm cache clean --force && install -d -o node -g node -m 700 /data

USER node
VOLUME /data
EXPOSE 8787
ENTRYPOINT ["countersign", "serve", "--data", "/data", "--host", "0.0.0.0"]
