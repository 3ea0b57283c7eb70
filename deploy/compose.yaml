# docker compose -f deploy/compose.yaml up --build
name: nnviz

x-replica: &replica
  build: ..
  restart: unless-stopped
  environment:
    NNVIZ_UPLOAD_BUDGET_MB: ${NNVIZ_UPLOAD_BUDGET_MB:-1024}

services:
  nnviz-1: *replica
  nnviz-2: *replica

  nginx:
    image: nginx:stable-alpine
    restart: unless-stopped
    ports:
      - "8080:8080"
    volumes:
      - ./nginx.conf:/etc/nginx/nginx.conf:ro
    # nginx looks the replicas up once, so it starts after them and restarts with them.
    depends_on:
      nnviz-1: &healthy
        condition: service_healthy
        restart: true
      nnviz-2: *healthy
